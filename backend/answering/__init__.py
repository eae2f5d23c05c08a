"""Who answers a question, and with what. A model reads and words; code finds the passages and checks."""
