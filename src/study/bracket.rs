//! What the steps of a search have shown so far, and which rate to try next.
