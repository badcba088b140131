//! `--max-regression`, on runs whose truth is known.
