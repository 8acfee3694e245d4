"""Lagrangian duality: LPs, QPs, support vector machines and the histogram."""
