"""Problems whose relaxation is an SDP over the Fantope."""
