"""What a graph is: its builder, schemas, reducers and shape."""
