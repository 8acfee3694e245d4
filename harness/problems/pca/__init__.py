"""Principal components, three ways: program Y, the projection program and SDP Z."""
