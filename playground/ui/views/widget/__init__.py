"""The live view of a report, and the replies to its front end in extension/src."""
