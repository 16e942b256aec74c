"""Free short answers: a name, a date or a phrase that an output asserts somewhere."""
