"""How a question is run, and its answer delivered."""
