"""`calculate`: a comparison of pasted text, in an envelope that is a fixed contract."""
