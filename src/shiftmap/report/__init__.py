"""What every report is made of: its result, gate, blocks and evidence."""
