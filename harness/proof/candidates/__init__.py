"""The search for witnesses near a solver's answer. Nothing here is trusted."""
