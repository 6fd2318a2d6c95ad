"""Objects in the viewer: the widget for any labels layer, and the parts that the methods' Objects tab shares."""
