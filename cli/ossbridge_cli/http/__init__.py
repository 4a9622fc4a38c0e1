"""`ossbridge serve`: both protocols on one port, behind one guard."""
