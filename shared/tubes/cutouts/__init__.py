"""Cut-outs of caps and racks from the captures of a cell, and the appearance reference that is fitted to them."""
