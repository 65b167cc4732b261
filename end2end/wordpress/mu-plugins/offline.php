<?php

// Keeps WordPress, and the browsers that visit it, from calling any other host.

declare(strict_types=1);

add_filter('pre_http_request', fn (): WP_Error => new WP_Error('offline', 'The test site makes no requests.'));
add_filter('pre_option_show_avatars', '__return_zero');

// Without these, each visit to the dashboard would try to look for updates.
foreach (['core', 'plugins', 'themes'] as $kind) {
    remove_action('admin_init', "_maybe_update_$kind");
}

// The script loads its pictures from wordpress.org.
remove_action('wp_head', 'print_emoji_detection_script', 7);
add_action('admin_init', fn (): bool => remove_action('admin_print_scripts', 'print_emoji_detection_script'));
