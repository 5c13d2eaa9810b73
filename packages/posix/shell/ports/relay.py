# Connects stdin and stdout to a loopback port, with a thread for each direction.
import os, socket, sys, threading


def connect(port):
    for host in ("127.0.0.1", "::1"):
        try:
            return socket.create_connection((host, port))
        except OSError:
            pass
    sys.exit("connection refused: nothing listens on that port")


def upload():
    try:
        for data in iter(lambda: os.read(0, 65536), b""):
            server.sendall(data)
        server.shutdown(socket.SHUT_WR)
    except OSError:
        pass


server = connect(int(sys.argv[1]))
server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
uploader = threading.Thread(target=upload, daemon=True)
uploader.start()
total = 0
for data in iter(lambda: server.recv(65536), b""):
    total += sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
print("end", total, file=sys.stderr, flush=True)
uploader.join()
