"""What each page shows and does. `resight.console.app` says who may."""
