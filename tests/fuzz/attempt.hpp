// Bad input may only ever end in the error that its reader documents.
#pragma once

template <class Error, class Read>
void attempt(Read read) {
  try {
    read();
  } catch (const Error&) {
    // A clear refusal is a right outcome.
  }
}
