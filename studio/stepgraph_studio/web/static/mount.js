// One live object for each Streamlit component, for as long as the component is on the page.

// Streamlit calls a component on each rerun, and takes this function's result as its cleanup. When
// one rerun overtakes another, it calls that cleanup although the component stays.
function keepAlive(root, height, make) {
  root.style.height = height;
  root.live ??= make();
  return () => {
    if (root.isConnected) return;
    root.live?.destroy();
    root.live = null;
  };
}
