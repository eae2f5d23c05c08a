"""The owner's showcase: its policy on who answers, its documents, and the guardrails on what is said."""
