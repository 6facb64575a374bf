"""The Streamlit pages. A page holds layout and nothing else."""
