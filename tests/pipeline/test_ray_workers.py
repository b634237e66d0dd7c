import socket

from tests.support.ray_cluster import on_ray


@on_ray
def test_the_cluster_sees_nothing_but_loopback():
    import ray

    assert ray.get(ray.remote(lambda: socket.if_nameindex()).remote()) == [(1, "lo")]
