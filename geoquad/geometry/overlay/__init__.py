"""Where two geometries overlap, and by how much: kernels for the plain cases, GEOS for the rest."""
