"""Make local language models produce exactly the output you ask for."""
