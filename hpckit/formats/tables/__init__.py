"""What all tables share: finding the header, the ids, the time and the channels."""
