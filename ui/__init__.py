def mount_page(app, booth):
    return app
