"""The taught appearance of each cap: fitted from cut-outs, stored in the weights, and compared with caps in a rack."""
