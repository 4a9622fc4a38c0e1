"""Work that takes many tasks. A workflow only starts tasks and reads how they ended."""
