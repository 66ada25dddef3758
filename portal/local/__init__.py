"""Running on one machine with nothing installed: embedded servers, their supervisor and the demo."""
