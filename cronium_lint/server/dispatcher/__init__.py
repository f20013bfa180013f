"""What is due (pure), and the loop that carries it out."""
