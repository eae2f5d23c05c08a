"""What tests and benchmarks share: real servers, clients of the API and the page, and sample media."""
