"""Reviewing what runs wait for: the queue, requests and their answers, decisions and their log."""
