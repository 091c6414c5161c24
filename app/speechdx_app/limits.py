"""The server's limits. docs/api.md states them, beside the SDK's own."""

MAX_UPLOAD_BYTES = 4 * 1024**3
MAX_PICTURE_BYTES = 10 * 1024**2
MAX_JSON_BYTES = 1024**2
MAX_LIVE_MESSAGE_BYTES = 1024**2
MAX_CONCURRENT_UPLOADS = 16
MAX_LIVE_SESSIONS = 4
MAX_REQUESTS_PER_SECOND = 200
MAX_BURST_REQUESTS = 2000
# An upload or a live session that sends nothing for this long is closed.
IDLE_TIMEOUT_SECONDS = 60
PAGE_SIZE = 50
MAX_COMPARED_VISITS = 20
