"""The parts of structured answers: the fields of JSON documents, and the classes of labels."""
