"""The tables that particular tools write, one module for each tool."""
