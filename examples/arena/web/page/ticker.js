// A worker that wakes the page ten times a second, even while its tab is hidden.
setInterval(() => postMessage(null), 100);
