"""Principal subspaces with a penalty on the entries of their projection."""
