"""opcheck's references for the kernels of other libraries. docs/references.md lists them."""

from . import attention, bitsandbytes, caches, experts, flashinfer, layers, quantised, vllm_cpu  # noqa: F401  (they fill the table)
