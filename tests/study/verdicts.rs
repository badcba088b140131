//! What is compared with what, and what a report concludes from it.
