"""Where staff work on conversations: the lists, the thread, writing, and who has each one."""
