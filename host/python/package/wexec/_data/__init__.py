"""Values, options and outcomes, and how they cross to and from Rust."""
