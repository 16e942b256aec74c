"""Several scores for one run: named by the user, or returned together by one function."""
