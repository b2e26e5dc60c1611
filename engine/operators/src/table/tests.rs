//! What the kinds of changing tables give.
