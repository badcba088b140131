//! How close `throng search` comes on servers whose limit is known.
