<?php

// A `withdraw_hook`, at /?withdraw-hook. It checks no signature, so it is for tests only.

declare(strict_types=1);

namespace Fixture;

const WITHDRAWN_AS = 'withdrawn_as';

function unpublish(string $url): void
{
    $id = url_to_postid(home_url($url));
    if ($id !== 0) {
        // A draft cannot be found by its URL.
        add_post_meta($id, WITHDRAWN_AS, $url);
        wp_update_post(['ID' => $id, 'post_status' => 'draft']);
    }
}

function republish(string $url): void
{
    foreach (get_posts(['post_status' => 'draft', 'meta_key' => WITHDRAWN_AS, 'meta_value' => $url]) as $post) {
        delete_post_meta($post->ID, WITHDRAWN_AS);
        wp_publish_post($post);
    }
}

add_action('wp_loaded', function (): void {
    if (!isset($_GET['withdraw-hook'])) {
        return;
    }
    $message = json_decode(file_get_contents('php://input'), flags: JSON_THROW_ON_ERROR);
    // Otherwise saving as nobody would strip markup from the post.
    kses_remove_filters();
    foreach ($message->urls as $url) {
        match ($message->action) {
            'withdraw' => unpublish($url),
            'restore' => republish($url),
        };
    }
    exit;
});
