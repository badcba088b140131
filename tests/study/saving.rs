//! What a sweep saves as it goes, and what it never loses.
