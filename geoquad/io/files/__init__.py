"""Files as such: finding, unpacking, decoding and replacing them."""
