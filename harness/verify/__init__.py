"""The checker: certificates rechecked in Arb, with no solver and none of the floating-point proof."""
