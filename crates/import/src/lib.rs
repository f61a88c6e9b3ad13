//! Turns other platforms' tool definitions into a sidecall tool file.
