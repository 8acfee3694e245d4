"""`check`: one problem on one data set."""
