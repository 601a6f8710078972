"""A double of vLLM's wrapper, for replays.py. As that one, it replays whatever tensors it is given."""


class CUDAGraphWrapper:
    def __init__(self, runnable, capture):
        self.runnable, self.capture, self.graph = runnable, capture, None

    def __call__(self, *args):
        if self.graph is None:
            self.graph, self.output = self.capture(self.runnable, *args)
        self.graph.replay()
        return self.output
