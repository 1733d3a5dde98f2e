"""CSV, with WKT or with columns of coordinates."""
