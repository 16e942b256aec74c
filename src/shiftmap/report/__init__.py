"""Result types, their layout and their wording."""
