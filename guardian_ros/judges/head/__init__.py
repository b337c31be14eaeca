"""The taught judge for a cell with many instructions: a small head on a frozen encoder."""
