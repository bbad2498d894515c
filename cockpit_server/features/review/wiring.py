from cockpit_server.features.review.handlers import handlers
from cockpit_server.features.review.service import Review
from cockpit_server.tasks.builder import ServerBuilder


async def wire_review(builder: ServerBuilder) -> Review:
    review = Review(builder.tasks)
    builder.mount(review, handlers)
    builder.run(review.running())
    return review
