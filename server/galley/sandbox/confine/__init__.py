"""What commands may do: one module for each way of confining them."""
