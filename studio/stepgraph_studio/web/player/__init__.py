"""A thread as one HTML file that plays with no server. Nothing here imports Streamlit."""
