def test_there_is_no_front_page(client):
    assert client.get("/").status_code == 404
